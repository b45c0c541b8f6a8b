libshell_a_SOURCES += \
	src/synguard/synguard.c src/synguard/synguard.h
