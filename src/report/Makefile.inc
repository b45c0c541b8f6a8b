libshell_a_SOURCES += \
	src/report/conclusion.c src/report/conclusion.h \
	src/report/counts.c src/report/counts.h \
	src/report/figures.c src/report/figures.h \
	src/report/html.c \
	src/report/inputs.c src/report/inputs.h \
	src/report/owners.c src/report/owners.h \
	src/report/page.c src/report/page.h \
	src/report/report.c src/report/report.h \
	src/report/text.c \
	src/report/words.c src/report/words.h
