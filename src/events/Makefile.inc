libpure_a_SOURCES += \
	src/events/event.c src/events/event.h \
	src/events/format.c src/events/format.h \
	src/events/health.c src/events/health.h \
	src/events/lines.c src/events/lines.h \
	src/events/metrics.c src/events/metrics.h \
	src/events/status.c src/events/status.h \
	src/events/suspect_count.c src/events/suspect_count.h \
	src/events/synwatch.c src/events/synwatch.h \
	src/events/top.c src/events/top.h
