libshell_a_SOURCES += \
	src/log/followers.c src/log/followers.h \
	src/log/log.c src/log/log.h \
	src/log/sink.c src/log/sink.h
