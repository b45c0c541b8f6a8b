libpure_a_SOURCES += \
	src/config/address_list.c src/config/address_list.h \
	src/config/config.c src/config/config.h \
	src/config/encoding.c src/config/encoding.h \
	src/config/number.h \
	src/config/port_list.c src/config/port_list.h \
	src/config/problems.c src/config/problems.h \
	src/config/setting.c src/config/setting.h \
	src/config/show.c src/config/show.h \
	src/config/syntax.c src/config/syntax.h \
	src/config/text_value.c src/config/text_value.h \
	src/config/value.c src/config/value.h
