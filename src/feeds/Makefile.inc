libshell_a_SOURCES += \
	src/feeds/list_file.c src/feeds/list_file.h \
	src/feeds/lists.c src/feeds/lists.h
