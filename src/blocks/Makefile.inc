libpure_a_SOURCES += \
	src/blocks/block.c src/blocks/block.h \
	src/blocks/comment.c src/blocks/comment.h \
	src/blocks/elements.c src/blocks/elements.h \
	src/blocks/origin.h \
	src/blocks/request.c src/blocks/request.h \
	src/blocks/spans.c src/blocks/spans.h \
	src/blocks/state.c src/blocks/state.h \
	src/blocks/table.c src/blocks/table.h
