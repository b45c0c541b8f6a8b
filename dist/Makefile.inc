# systemd and bash look under /usr/local as well as /usr, so everything can follow the prefix.
systemdunitdir = $(prefix)/lib/systemd/system
sysusersdir = $(prefix)/lib/sysusers.d
completionsdir = $(datadir)/bash-completion/completions
examplesdir = $(docdir)/examples
units = dist/scanward.service dist/scanward-relay.service dist/scanward-relay.path

# The units wait to be told of readiness.
if HAVE_SYSTEMD
systemdunit_DATA = $(units)
endif
dist_examples_DATA = dist/scanward.conf dist/rsyslog.conf dist/logrotate.conf \
	dist/prometheus-alerts.yml dist/grafana-dashboard.json dist/crowdsec-parser.yaml \
	dist/crowdsec-scenario.yaml dist/crowdsec-profile.yaml
CLEANFILES += $(units)
EXTRA_DIST += $(units:=.in) dist/scanward.sysusers dist/scanward.bash dist/scanward.spec dist/debian \
	dist/make-deb dist/stop-daemon dist/compose.yaml Containerfile .dockerignore bootstrap .clang-format .clang-tidy vm tests/check tests/demo tests/includes tests/lint \
	tests/dist tests/distributions tests/unit/.clang-tidy

$(units): $(units:=.in) Makefile
	$(AM_V_GEN)$(MKDIR_P) dist && sed -e 's|@sbindir[@]|$(sbindir)|g' \
		-e 's|@statedir[@]|$(localstatedir)/lib/scanward|g' \
		-e 's|@rundir[@]|$(runstatedir)/scanward|g' $(srcdir)/$@.in >$@

config_file = $(DESTDIR)$(sysconfdir)/scanward.conf

install-data-local:
	$(MKDIR_P) '$(config_file).d' '$(DESTDIR)$(sysusersdir)' '$(DESTDIR)$(completionsdir)'
	$(INSTALL_DATA) $(srcdir)/dist/scanward.sysusers '$(DESTDIR)$(sysusersdir)/scanward.conf'
	$(INSTALL_DATA) $(srcdir)/dist/scanward.bash '$(DESTDIR)$(completionsdir)/scanward'
	@if test -e '$(config_file)' || test -h '$(config_file)'; then \
		echo 'keeping your $(config_file)'; \
	else \
		$(INSTALL_DATA) $(srcdir)/dist/scanward.conf '$(config_file)'; \
	fi

# Only where the system itself looks, and not for a package. Without systemd, no user is needed.
install-data-hook:
	@if test -z '$(DESTDIR)' && test "$$(id -u)" = 0 && test -d /run/systemd/system; then \
		case '$(prefix)' in /usr | /usr/local) \
			systemd-sysusers scanward.conf && systemctl daemon-reload && \
			echo 'to start it, now and at every boot: systemctl enable --now scanward' ;; \
		esac; \
	fi

# Through a variable, or Automake would take this for a rule that replaces its own.
needs_no_daemon = uninstall-sbinPROGRAMS uninstall-systemdunitDATA
$(needs_no_daemon): stop-daemon

stop-daemon:
	test -n '$(DESTDIR)' || $(srcdir)/dist/stop-daemon '$(sbindir)' '$(runstatedir)/scanward' \
		'$(systemdunitdir)'

uninstall-local:
	rmdir '$(config_file).d' 2>/dev/null || :
	rm -f '$(DESTDIR)$(sysusersdir)/scanward.conf' '$(DESTDIR)$(completionsdir)/scanward'
	@if cmp -s $(srcdir)/dist/scanward.conf '$(config_file)'; then \
		rm -f '$(config_file)'; \
	elif test -e '$(config_file)'; then \
		echo 'keeping your $(config_file)'; \
	fi

# Automake leaves directories, even those with the package's name.
uninstall-hook:
	@for dir in '$(DESTDIR)$(docdir)' '$(DESTDIR)$(pkgdatadir)'; do \
		case $$dir in */$(PACKAGE)) \
			test ! -d "$$dir" || find "$$dir" -depth -type d -empty -delete ;; \
		esac; \
	done

dist-hook:
	find '$(distdir)' -name __pycache__ -prune -exec rm -rf {} +

deb: dist
	$(srcdir)/dist/make-deb $(distdir).tar.gz

rpm: dist
	rpmbuild --define "_rpmdir $$PWD" -tb $(distdir).tar.gz

.PHONY: deb rpm stop-daemon
