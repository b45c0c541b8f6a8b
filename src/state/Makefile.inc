libshell_a_SOURCES += \
	src/state/state_file.c src/state/state_file.h \
	src/state/store.c src/state/store.h
