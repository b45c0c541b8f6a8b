libpure_a_SOURCES += \
	src/cloak/cloak_count.c src/cloak/cloak_count.h \
	src/cloak/doubts.c src/cloak/doubts.h

libshell_a_SOURCES += \
	src/cloak/cloak.c src/cloak/cloak.h \
	src/cloak/cloak_sets.c src/cloak/cloak_sets.h
