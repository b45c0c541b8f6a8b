libpure_a_SOURCES += \
	src/engine/answers.c src/engine/answers.h \
	src/engine/budget.c src/engine/budget.h \
	src/engine/classes.c src/engine/classes.h \
	src/engine/engine.c src/engine/engine.h \
	src/engine/evidence.c src/engine/evidence.h \
	src/engine/flood.h \
	src/engine/flows.c src/engine/flows.h \
	src/engine/judge.c src/engine/judge.h \
	src/engine/networks.c src/engine/networks.h \
	src/engine/outcomes.c src/engine/outcomes.h \
	src/engine/records.c src/engine/records.h \
	src/engine/shared.h \
	src/engine/suspects.c src/engine/suspects.h \
	src/engine/table.c src/engine/table.h \
	src/engine/verdict.c src/engine/verdict.h \
	src/engine/waits.h \
	src/engine/worms.c src/engine/worms.h
