# SPDX-License-Identifier: GPL-2.0-or-later
%global unitdir %{_prefix}/lib/systemd/system
%global labelled %{_sbindir}/tlshd* %{_sysconfdir}/tlshd* /run/tlshd* %{_sharedstatedir}/tlshd-fetch
%global state %{_localstatedir}/lib/rpm-state/tlshd

Name:           tlshd
Version:        2.3.0
Release:        1%{?dist}
Summary:        TLS and DTLS handshake daemon for the kernel's NFS and NVMe/TCP
# The source is GPL-2.0-or-later, and the programs link with OpenSSL 3.
License:        GPL-3.0-or-later
Source0:        tlshd-%{version}.tar.xz
ExclusiveArch:  x86_64 aarch64 ppc64le s390x riscv64 i686

BuildRequires:  gcc
BuildRequires:  make
BuildRequires:  meson >= 0.63
BuildRequires:  pkgconfig(glib-2.0) >= 2.68
BuildRequires:  pkgconfig(gnutls) >= 3.7.9
BuildRequires:  pkgconfig(json-glib-1.0)
BuildRequires:  pkgconfig(libcrypto) >= 3.0
BuildRequires:  pkgconfig(libcurl) >= 7.76
BuildRequires:  pkgconfig(libkeyutils)
BuildRequires:  pkgconfig(libnl-genl-3.0)
BuildRequires:  pkgconfig(libseccomp)
BuildRequires:  pkgconfig(libsystemd) >= 252
BuildRequires:  pkgconfig(libunbound)
BuildRequires:  pkgconfig(nss)
BuildRequires:  pkgconfig(p11-kit-1)
BuildRequires:  pkgconfig(yaml-0.1)
BuildRequires:  pkgconfig(zlib)
BuildRequires:  selinux-policy-devel

Requires(post): systemd
# The distribution's policy for ktls-utils does not let this daemon start.
Requires:       (%{name}-selinux = %{version}-%{release} if selinux-policy-targeted)
Recommends:     nss
Provides:       ktls-utils = %{version}-%{release}
Obsoletes:      ktls-utils < 2

%description
The Linux kernel encrypts NFS and NVMe/TCP traffic itself, and leaves the TLS
handshake to a daemon. This one takes the place of ktls-utils and reads the
same configuration. It says why a handshake failed, refuses peers when its
trust store or revocation list does not load, and parses what peers send in
confined processes that hold no private key.

%package fetch
Summary:        CRL downloads, OCSP and DANE for tlshd
Requires:       %{name}%{?_isa} = %{version}
Requires(post): systemd

%description fetch
tlshd opens no network connection of its own. This service downloads
certificate revocation lists, asks OCSP responders and looks up TLSA records
for it. It is off until you enable it.

%package selinux
Summary:        SELinux policy for tlshd
BuildArch:      noarch
Requires:       selinux-policy-targeted
Requires(post): policycoreutils

%description selinux
The policy module for tlshd. It replaces the distribution's module for
ktls-utils until this package is removed.

%prep
%autosetup

%build
meson setup build --buildtype=debugoptimized --prefix=%{_prefix} --sbindir=%{_sbindir} \
    --sysconfdir=%{_sysconfdir}
meson compile -C build
make -C packaging/selinux -f %{_datadir}/selinux/devel/Makefile ktls.pp

%install
meson install -C build --destdir %{buildroot}
mv %{buildroot}%{_sysconfdir}/tlshd/config %{buildroot}%{_datadir}/tlshd/config
install -D -t %{buildroot}%{_libexecdir}/tlshd config/install-config
install -D -m 644 -t %{buildroot}%{_datadir}/selinux/packages packaging/selinux/ktls.pp
install -D -m 644 -t %{buildroot}%{_datadir}/selinux/devel/include/distributed \
    packaging/selinux/ktls.if
# These belong with the kernel module, which has no RPM.
rm %{buildroot}%{_includedir}/kdtls*.h %{buildroot}%{_mandir}/man?/kdtls*
rm %{buildroot}%{_sbindir}/kdtls-tunnel %{buildroot}%{_prefix}/lib/systemd/system/kdtls-tunnel@.service

%check
meson test -C build

# When ktls-utils goes, after this package is in, it stops and disables the unit of the same name.
%pre
if [ "$1" = 1 ]; then
    mkdir -p %{state}
    for question in is-enabled is-active; do
        systemctl --quiet $question tlshd.service 2>/dev/null && touch %{state}/$question
    done
fi
exit 0

%post
systemd-sysusers tlshd.conf
%{_libexecdir}/tlshd/install-config %{_datadir}/tlshd/config %{_sysconfdir}

%preun
if [ "$1" = 0 ]; then
    systemctl --no-reload disable --now tlshd.service tlshd-metrics.timer tlshd-psks.service || :
fi

%posttrans
if [ -e %{state}/is-enabled ]; then
    systemctl --no-reload enable tlshd.service || :
fi
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    if [ -e %{state}/is-active ]; then
        systemctl restart tlshd.service || :
    else
        systemctl try-restart tlshd.service || :
    fi
fi
find %{state} -delete 2>/dev/null || :

%post fetch
systemd-sysusers tlshd-fetch.conf

%preun fetch
if [ "$1" = 0 ]; then
    systemctl --no-reload disable --now tlshd-fetch.service || :
fi

%posttrans fetch
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    systemctl try-restart tlshd-fetch.service || :
fi

%post selinux
semodule -s targeted -X 200 -i %{_datadir}/selinux/packages/ktls.pp || :
restorecon -iR %{labelled} || :

%postun selinux
if [ "$1" = 0 ]; then
    semodule -s targeted -X 200 -r ktls || :
    restorecon -iR %{labelled} || :
fi

%files
%doc README.md docs
%license debian/copyright
%{_sbindir}/nfstlskey
%{_sbindir}/tlshd
%{_sbindir}/tlshdctl
%{_libexecdir}/tlshd
%{unitdir}/tlshd.service
%{unitdir}/tlshd-metrics.service
%{unitdir}/tlshd-metrics.timer
%{unitdir}/tlshd-psks.service
%{_prefix}/lib/sysusers.d/tlshd.conf
%{_prefix}/lib/dracut/modules.d/94tlshd
%{_datadir}/bash-completion/completions/tlshdctl
%{_datadir}/tlshd
%{_mandir}/man5/*
%{_mandir}/man8/nfstlskey.8*
%{_mandir}/man8/tlshd.8*
%{_mandir}/man8/tlshdctl.8*
%dir %{_sysconfdir}/tlshd
%dir %{_sysconfdir}/tlshd/config.d
%dir %{_sysconfdir}/tlshd/tags.d
# Owning both of ktls-utils' paths keeps rpm from renaming the file that is in use to .rpmsave.
%ghost %config(noreplace) %attr(0644,root,root) %{_sysconfdir}/tlshd.conf
%ghost %config(noreplace) %attr(0644,root,root) %{_sysconfdir}/tlshd/config

%files fetch
%{_sbindir}/tlshd-fetch
%{unitdir}/tlshd-fetch.service
%{_prefix}/lib/sysusers.d/tlshd-fetch.conf
%{_mandir}/man8/tlshd-fetch.8*

%files selinux
%license debian/copyright
%{_datadir}/selinux/packages/ktls.pp
%{_datadir}/selinux/devel/include/distributed/ktls.if

%changelog
* Wed Dec 30 2026 The tlshd developers <developers@tlshd.invalid> - 2.3.0-1
- Add the package tlshd-fetch, nfstlskey and tlshd-psks.service.

* Tue Dec 29 2026 The tlshd developers <developers@tlshd.invalid> - 2.2.0-1
- The first RPM. debian/changelog in the source lists the changes of each release.
