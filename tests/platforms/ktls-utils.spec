# SPDX-License-Identifier: GPL-2.0-or-later
#
# Debian's build of ktls-utils, with the configuration file and the scripts that an RPM of it has.
Name: ktls-utils
Version: 1.0.0
Release: 1
Summary: The daemon that tlshd replaces
License: GPL-2.0-only
AutoReq: no

%description
A stand-in for Fedora's package.

%install
cp --parents /usr/sbin/tlshd /usr/lib/systemd/system/tlshd.service /etc/tlshd.conf %{buildroot}

%preun
[ "$1" != 0 ] || systemctl --no-reload disable --now tlshd.service

%files
/usr/sbin/tlshd
/usr/lib/systemd/system/tlshd.service
%config(noreplace) /etc/tlshd.conf
