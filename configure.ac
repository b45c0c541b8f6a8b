AC_PREREQ([2.70])
AC_INIT([scanward], [0.2.0])
AC_CONFIG_SRCDIR([src/base/addr.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([gen/build.h:build-aux/build.h.in])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"],
      [AC_MSG_ERROR([pkg-config is missing: install pkg-config (Debian) or pkgconf (Fedora)])])

dnl SW_NEED(VARIABLE, MODULE, DEBIAN PACKAGE, FEDORA PACKAGE): all that is missing is named at once.
AC_DEFUN([SW_NEED], [PKG_CHECK_MODULES([$1], [$2],
	[DEPS_CFLAGS="$DEPS_CFLAGS $$1_CFLAGS" DEPS_LIBS="$DEPS_LIBS $$1_LIBS"],
	[missing="$missing
  $2: install $3 (Debian, Ubuntu) or $4 (Fedora)"])])

dnl SW_FLAG(VARIABLE, FLAG): appends the flag if a program builds with it and no warning.
AC_DEFUN([SW_FLAG], [
	AC_MSG_CHECKING([whether $CC takes $2])
	saved_CFLAGS=$CFLAGS
	CFLAGS="$CFLAGS -Werror $2"
	AC_LINK_IFELSE([AC_LANG_SOURCE([[#include <string.h>
		int main(void) { return 0; }]])],
		[AC_MSG_RESULT([yes]); $1="$$1 $2"], [AC_MSG_RESULT([no])])
	CFLAGS=$saved_CFLAGS])

SW_NEED([MNL], [libmnl], [libmnl-dev], [libmnl-devel])
SW_NEED([NFTNL], [libnftnl], [libnftnl-dev], [libnftnl-devel])
SW_NEED([NFTABLES], [libnftables], [libnftables-dev], [nftables-devel])
SW_NEED([NFLOG], [libnetfilter_log >= 1.0.2], [libnetfilter-log-dev], [libnetfilter_log-devel])
SW_NEED([NFQUEUE], [libnetfilter_queue >= 1.0.5], [libnetfilter-queue-dev], [libnetfilter_queue-devel])
SW_NEED([PCAP], [libpcap], [libpcap-dev], [libpcap-devel])
SW_NEED([ZLIB], [zlib], [zlib1g-dev], [zlib-devel])
SW_NEED([BSD], [libbsd], [libbsd-dev], [libbsd-devel])
SW_NEED([INIH], [inih], [libinih-dev], [inih-devel])
SW_NEED([JANSSON], [jansson >= 2.14], [libjansson-dev], [jansson-devel])
SW_NEED([SQLITE], [sqlite3 >= 3.26], [libsqlite3-dev], [sqlite-devel])
SW_NEED([CAPNG], [libcap-ng], [libcap-ng-dev], [libcap-ng-devel])
SW_NEED([SECCOMP], [libseccomp], [libseccomp-dev], [libseccomp-devel])

dnl SW_OPTIONAL(NAME, VARIABLE, MODULE, DEBIAN PACKAGE, FEDORA PACKAGE, WHAT IT IS FOR)
AC_DEFUN([SW_OPTIONAL], [
	AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [build without $3, which is for $6])])
	AS_IF([test "$with_$1" != no], [
		SW_NEED([$2], [$3], [$4], [$5])
		PKG_CHECK_EXISTS([$3], [], [missing="$missing
  (it is for $6; with --without-$1 it is not needed)"])
		AC_DEFINE([HAVE_$2], [1], [Define to build with $3.])])])

SW_OPTIONAL([curl], [CURL], [libcurl >= 7.66], [libcurl4-openssl-dev], [libcurl-devel], [webhooks, mail and feeds by URL])
AM_CONDITIONAL([HAVE_CURL], [test "$with_curl" != no])
SW_OPTIONAL([maxminddb], [MAXMINDDB], [libmaxminddb], [libmaxminddb-dev], [libmaxminddb-devel], [the owners of networks in reports])
SW_OPTIONAL([nats], [NATS], [libnats >= 3.4 libcrypto >= 3], [libnats-dev and libssl-dev], [cnats-devel and openssl-devel], [the fleet])
AM_CONDITIONAL([HAVE_NATS], [test "$with_nats" != no])

AC_ARG_WITH([systemd], [AS_HELP_STRING([--without-systemd], [build without libsystemd, and install no unit])])
AS_IF([test "$with_systemd" != no], [
	SW_NEED([SYSTEMD], [libsystemd], [libsystemd-dev], [systemd-devel])
	PKG_CHECK_EXISTS([libsystemd], [], [missing="$missing
  (with --without-systemd, for another init system, libsystemd is not needed)"])
	AC_DEFINE([HAVE_SYSTEMD], [1], [Define to tell systemd of readiness.])])
AM_CONDITIONAL([HAVE_SYSTEMD], [test "$with_systemd" != no])

AC_ARG_ENABLE([xdp], [AS_HELP_STRING([--disable-xdp], [build without clang, bpftool and libbpf])])
AC_ARG_VAR([CLANG], [the compiler for the XDP program])
AC_ARG_VAR([BPFTOOL], [the tool that builds the XDP program into scanward])
AS_IF([test "$enable_xdp" != no], [
	missing_without_xdp=$missing
	SW_NEED([BPF], [libbpf >= 1.0], [libbpf-dev], [libbpf-devel])
	: "${CLANG:=clang}"
	AS_IF([test -z "$BPFTOOL"],
		[AC_PATH_PROG([BPFTOOL], [bpftool], [bpftool], [$PATH:/usr/sbin:/sbin])])
	dnl Being there is not enough: Ubuntu's bpftool is a script that may find no tool to run.
	AS_IF([$CLANG -target bpf -fsyntax-only -x c /dev/null >&AS_MESSAGE_LOG_FD 2>&1], [],
		[missing="$missing
  clang: install clang (Debian, Ubuntu, Fedora)"])
	AS_IF([$BPFTOOL version >&AS_MESSAGE_LOG_FD 2>&1], [], [missing="$missing
  bpftool: install bpftool (Debian, Fedora) or linux-tools-generic (Ubuntu)"])
	AS_IF([test "$missing" != "$missing_without_xdp"], [missing="$missing
  (with --disable-xdp, none of clang, bpftool and libbpf is needed)"])
	dnl The kernel's asm/ headers are where the host's compiler looks, and not clang for BPF.
	multiarch=`$CC -print-multiarch 2>/dev/null`
	BPF_CFLAGS="$BPF_CFLAGS ${multiarch:+-idirafter /usr/include/$multiarch} -Wall -Wextra"
	AS_IF([test "$enable_werror" = yes], [BPF_CFLAGS="$BPF_CFLAGS -Werror"])
	AC_DEFINE([HAVE_XDP], [1], [Define to build the XDP back end.])])
AM_CONDITIONAL([HAVE_XDP], [test "$enable_xdp" != no])

AS_IF([test -n "$missing"], [AC_MSG_ERROR([something is missing:$missing])])
AC_SUBST([DEPS_CFLAGS])
AC_SUBST([DEPS_LIBS])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes],
	[AC_MSG_WARN([make check needs libcmocka-dev (Debian, Ubuntu) or libcmocka-devel (Fedora)])])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

m4_foreach_w([flag], [-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes
	-Wwrite-strings -Wvla -Wundef -Wpointer-arith -Wno-missing-field-initializers],
	[SW_FLAG([WARN_CFLAGS], flag)])
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WARN_CFLAGS="$WARN_CFLAGS -Werror"])
AC_SUBST([WARN_CFLAGS])

m4_foreach_w([flag], [-fPIE -fstack-protector-strong -fstack-clash-protection -fcf-protection],
	[SW_FLAG([HARDEN_CFLAGS], flag)])
dnl A distribution's own level stands; the C library refuses any without optimisation.
AS_CASE(["$CPPFLAGS $CFLAGS"], [*_FORTIFY_SOURCE*|*-fsanitize*|*-O0*], [],
	[*-O*], [SW_FLAG([HARDEN_CFLAGS], [-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2])])
AC_SUBST([HARDEN_CFLAGS])
AC_SUBST([HARDEN_LDFLAGS], ["-pie -Wl,-z,relro,-z,now,-z,noexecstack"])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
