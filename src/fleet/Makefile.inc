libpure_a_SOURCES += \
	src/fleet/message.c src/fleet/message.h \
	src/fleet/stream.c src/fleet/stream.h

libshell_a_SOURCES += src/fleet/credentials.c src/fleet/credentials.h

if HAVE_NATS
scanward_relay_SOURCES += \
	src/fleet/certificate.c src/fleet/certificate.h \
	src/fleet/folder.c src/fleet/folder.h \
	src/fleet/link.c src/fleet/link.h \
	src/fleet/reader.c src/fleet/reader.h \
	src/fleet/server_config.c src/fleet/server_config.h
endif
