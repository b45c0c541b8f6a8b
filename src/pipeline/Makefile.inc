libshell_a_SOURCES += \
	src/pipeline/answered_targets.c src/pipeline/answered_targets.h \
	src/pipeline/blocker.c src/pipeline/blocker.h \
	src/pipeline/exposures.c src/pipeline/exposures.h \
	src/pipeline/feed_blocks.c src/pipeline/feed_blocks.h \
	src/pipeline/known_clients.c src/pipeline/known_clients.h \
	src/pipeline/known_sets.c src/pipeline/known_sets.h \
	src/pipeline/scans.c src/pipeline/scans.h \
	src/pipeline/verdict_queue.c src/pipeline/verdict_queue.h \
	src/pipeline/workers.c src/pipeline/workers.h
