# `make rpm` builds this from a release tarball. The package names are Fedora's.
# Add `--without nats` where libnats is not packaged; there is then no fleet.
%bcond_without nats

Name:           scanward
Version:        0.2.0
Release:        1%{?dist}
Summary:        Port-scan detector that blocks with nftables
License:        GPL-2.0-or-later
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  bpftool clang gcc make systemd-rpm-macros
BuildRequires:  pkgconfig(inih) pkgconfig(jansson) pkgconfig(libbpf) pkgconfig(libbsd)
BuildRequires:  pkgconfig(libcap-ng) pkgconfig(libcurl) pkgconfig(libmaxminddb) pkgconfig(libmnl)
BuildRequires:  pkgconfig(libnetfilter_log) pkgconfig(libnetfilter_queue) pkgconfig(libnftables)
BuildRequires:  pkgconfig(libnftnl) pkgconfig(libpcap) pkgconfig(libseccomp) pkgconfig(libsystemd)
BuildRequires:  pkgconfig(sqlite3) pkgconfig(zlib)
%if %{with nats}
BuildRequires:  pkgconfig(libcrypto) pkgconfig(libnats)
%endif
Requires(post): systemd
Suggests:       nftables

%description
scanward notices port scans against a host or a router, over IPv4 and IPv6,
reports them to syslog and blocks the scanner for a while. It keeps to an
nftables table of its own, and so works beside firewalld, ufw and iptables.

%prep
%autosetup

%build
%configure --runstatedir=/run --docdir=%{_docdir}/%{name} %{!?with_nats:--without-nats}
%make_build

%install
%make_install

%post
systemd-sysusers scanward.conf

%preun
%{?systemd_preun:%systemd_preun scanward-relay.service scanward.service}

%postun
%{?systemd_postun_with_restart:%systemd_postun_with_restart scanward.service}

%files
%license COPYING
%config(noreplace) %{_sysconfdir}/scanward.conf
%dir %{_sysconfdir}/scanward.conf.d
%{_sbindir}/scanward
%{_sbindir}/scanward-relay
%{_prefix}/lib/systemd/system/scanward.service
%{_prefix}/lib/systemd/system/scanward-relay.service
%{_prefix}/lib/systemd/system/scanward-relay.path
%{_prefix}/lib/sysusers.d/scanward.conf
%{_datadir}/bash-completion/completions/scanward
%{_datadir}/scanward/
%{_docdir}/%{name}/
%{_mandir}/man5/scanward.conf.5*
%{_mandir}/man8/scanward.8*
%{_mandir}/man8/scanward-relay.8*
