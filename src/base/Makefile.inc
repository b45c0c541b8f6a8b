libpure_a_SOURCES += \
	src/base/addr.c src/base/addr.h \
	src/base/addr_hint.c src/base/addr_hint.h \
	src/base/array.h \
	src/base/bucket.h \
	src/base/counters.c src/base/counters.h \
	src/base/error.c src/base/error.h \
	src/base/event_type.h \
	src/base/hash.h \
	src/base/sampling.h \
	src/base/ports.h \
	src/base/prefix_set.c src/base/prefix_set.h \
	src/base/sealed.c src/base/sealed.h \
	src/base/share.h \
	src/base/text.c src/base/text.h \
	src/base/units.h \
	src/base/util.h
