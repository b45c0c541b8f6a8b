libpure_a_SOURCES += \
	src/known/exposed.c src/known/exposed.h \
	src/known/saved.c src/known/saved.h \
	src/known/table.c src/known/table.h
