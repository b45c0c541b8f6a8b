libshell_a_SOURCES += \
	src/shed/conditions.c src/shed/conditions.h \
	src/shed/hooks.c src/shed/hooks.h \
	src/shed/ipvs.c src/shed/ipvs.h \
	src/shed/order.c src/shed/order.h \
	src/shed/published.c src/shed/published.h \
	src/shed/raw_sockets.c src/shed/raw_sockets.h \
	src/shed/set_ports.c src/shed/set_ports.h \
	src/shed/shedding.c src/shed/shedding.h \
	src/shed/survey.c src/shed/survey.h \
	src/shed/tc.h src/shed/tc_links.h \
	src/shed/unreadable.c src/shed/unreadable.h

if HAVE_XDP
libshell_a_SOURCES += src/shed/tc.c src/shed/tc_links.c
endif
