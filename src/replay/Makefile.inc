libshell_a_SOURCES += \
	src/replay/file.c src/replay/file.h \
	src/replay/log.c src/replay/log.h \
	src/replay/logs/formats.h \
	src/replay/logs/json.c src/replay/logs/json.h \
	src/replay/logs/line.c src/replay/logs/line.h \
	src/replay/logs/mikrotik.c \
	src/replay/logs/netfilter.c \
	src/replay/logs/packet.c src/replay/logs/packet.h \
	src/replay/logs/pf.c \
	src/replay/logs/prefix.c src/replay/logs/prefix.h \
	src/replay/logs/time.c src/replay/logs/time.h \
	src/replay/logs/zeek.c src/replay/logs/zeek.h \
	src/replay/order.c src/replay/order.h \
	src/replay/pcap.c src/replay/pcap.h \
	src/replay/pcapng.c src/replay/pcapng.h \
	src/replay/playback.c src/replay/playback.h \
	src/replay/replay.c src/replay/replay.h \
	src/replay/stream.c src/replay/stream.h \
	src/replay/warnings.c src/replay/warnings.h
