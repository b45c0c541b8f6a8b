libshell_a_SOURCES += \
	src/host/exposed_ports.c src/host/exposed_ports.h \
	src/host/host_state.c src/host/host_state.h \
	src/host/interfaces.c src/host/interfaces.h \
	src/host/link_message.h \
	src/host/listeners.c src/host/listeners.h \
	src/host/nexthops.c src/host/nexthops.h \
	src/host/resolvers.c src/host/resolvers.h \
	src/host/routes.c src/host/routes.h \
	src/host/services.c src/host/services.h \
	src/host/sessions.c src/host/sessions.h \
	src/host/sysctl.c src/host/sysctl.h \
	src/host/tcp_offer.c src/host/tcp_offer.h \
	src/host/tuple.h
