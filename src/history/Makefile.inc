libshell_a_SOURCES += \
	src/history/coverage.c src/history/coverage.h \
	src/history/database.c src/history/database.h \
	src/history/query.c src/history/query.h \
	src/history/retention.c src/history/retention.h \
	src/history/targets.c src/history/targets.h \
	src/history/writer.c src/history/writer.h
