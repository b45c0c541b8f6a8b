libshell_a_SOURCES += \
	src/history/database.c src/history/database.h \
	src/history/owners.c src/history/owners.h \
	src/history/query.c src/history/query.h \
	src/history/report.c src/history/report.h \
	src/history/retention.c src/history/retention.h \
	src/history/counts.c src/history/counts.h \
	src/history/writer.c src/history/writer.h
