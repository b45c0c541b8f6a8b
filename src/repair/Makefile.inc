libshell_a_SOURCES += \
	src/repair/ruleset_lists.c src/repair/ruleset_lists.h \
	src/repair/ruleset_repair.c src/repair/ruleset_repair.h
