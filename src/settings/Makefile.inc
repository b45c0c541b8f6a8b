libshell_a_SOURCES += \
	src/settings/settings.c src/settings/settings.h
