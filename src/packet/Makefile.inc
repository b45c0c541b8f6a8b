libpure_a_SOURCES += \
	src/packet/cursor.h \
	src/packet/link.c src/packet/link.h \
	src/packet/parse.c src/packet/parse.h \
	src/packet/probe.c src/packet/probe.h
