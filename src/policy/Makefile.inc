libpure_a_SOURCES += \
	src/policy/blocking.c src/policy/blocking.h \
	src/policy/cookie_check.c src/policy/cookie_check.h \
	src/policy/feeds.c src/policy/feeds.h \
	src/policy/fleet_blocks.c src/policy/fleet_blocks.h \
	src/policy/quorum.c src/policy/quorum.h \
	src/policy/site.c src/policy/site.h \
	src/policy/spared.c src/policy/spared.h \
	src/policy/zones.c src/policy/zones.h
