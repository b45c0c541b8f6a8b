libshell_a_SOURCES += \
	src/control/client.c src/control/client.h \
	src/control/fleet_client.c src/control/fleet_client.h \
	src/control/instance.c src/control/instance.h \
	src/control/request.c src/control/request.h \
	src/control/server.c src/control/server.h
