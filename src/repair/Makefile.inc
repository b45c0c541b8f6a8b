libshell_a_SOURCES += \
	src/repair/conntrack_guard.c src/repair/conntrack_guard.h \
	src/repair/ruleset_health.c \
	src/repair/ruleset_lists.c src/repair/ruleset_lists.h \
	src/repair/ruleset_repair.c src/repair/ruleset_repair.h \
	src/repair/ruleset_use.c src/repair/ruleset_use.h
