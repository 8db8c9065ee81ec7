# SPDX-License-Identifier: GPL-2.0-or-later
project(
  'tlshd',
  'c',
  version: '2.3.0',
  license: 'GPL-2.0-or-later',
  meson_version: '>= 0.63.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized', 'b_pie=true'],
)

cc = meson.get_compiler('c')
prefix = get_option('prefix')
sysconfdir = prefix / get_option('sysconfdir')
sbindir = prefix / get_option('sbindir')
drop_in_dir = prefix / get_option('datadir') / 'tlshd/systemd'

glib = dependency('glib-2.0', version: '>= 2.68')
gnutls = dependency('gnutls', version: '>= 3.7.9')
keyutils = dependency('libkeyutils')
libcrypto = dependency('libcrypto', version: '>= 3.0.0')
libnl = dependency('libnl-genl-3.0')
libcurl = dependency('libcurl', version: '>= 7.76', required: get_option('fetch'))
libunbound = dependency('libunbound', required: get_option('fetch'))
with_fetch = libcurl.found() and libunbound.found()
p11kit = dependency('p11-kit-1', version: '>= 0.24')
nss_min_version = '3.110'
nss = dependency('nss', version: '>= ' + nss_min_version, required: get_option('dtls13'))
seccomp = dependency('libseccomp', version: '>= 2.5.2')
systemd = dependency('libsystemd', version: '>= 252')

features = configuration_data()
features.set('_GNU_SOURCE', 1)
features.set('GLIB_VERSION_MIN_REQUIRED', 'GLIB_VERSION_2_68')
features.set('GLIB_VERSION_MAX_ALLOWED', 'GLIB_VERSION_2_68')
features.set('OPENSSL_API_COMPAT', 30000)
features.set_quoted('TLSHD_VERSION', meson.project_version())
features.set_quoted('SYSCONFDIR', sysconfdir)
features.set_quoted('DROP_IN_DIR', drop_in_dir)
features.set10(
  'HAVE_PSK_HASH_CHOICE',
  cc.has_function('gnutls_psk_allocate_server_credentials2', dependencies: gnutls),
)
features.set10('HAVE_MALLOC_TRIM', cc.has_function('malloc_trim'))
features.set10('HAVE_DTLS13', nss.found())
features.set_quoted('NSS_MIN_VERSION', nss_min_version)
configure_file(output: 'features_config.h', configuration: features)

add_project_arguments(
  ['-include', meson.current_build_dir() / 'features_config.h'],
  cc.get_supported_arguments(
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wvla',
    '-Wno-unused-parameter',
    # GCC 14.2 can make a tail call with a pointer into a temporary, as in f(address_text().text).
    '-fno-optimize-sibling-calls',
    '-fstack-clash-protection',
    '-fstack-protector-strong',
  ),
  language: 'c',
)
if get_option('optimization') not in ['0', 'plain'] and get_option('b_sanitize') == 'none'
  # Level 3 needs this builtin, which RHEL 9's GCC 11 lacks.
  fortify = cc.has_function('__builtin_dynamic_object_size') ? '3' : '2'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=' + fortify, language: 'c')
endif
add_project_link_arguments('-Wl,-z,relro,-z,now', language: 'c')

if get_option('fuzzers')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

subdir('src')
subdir('config')
subdir('systemd')
subdir('man')
subdir('packaging')
install_headers('src/kdtls/uapi/kdtls.h', 'src/kdtls/uapi/kdtls_tunnel.h')
if get_option('tests')
  subdir('tests/unit')
  subdir('tests/native')
endif
if get_option('fuzzers')
  subdir('tests/fuzz')
endif
