libshell_a_SOURCES += \
	src/state/journal.c src/state/journal.h \
	src/state/store.c src/state/store.h
