libshell_a_SOURCES += \
	src/capture/afpacket/afpacket.c \
	src/capture/afpacket/filter.c src/capture/afpacket/filter.h \
	src/capture/afpacket/ring.c src/capture/afpacket/ring.h \
	src/capture/capture.c src/capture/capture.h \
	src/capture/gaps.h \
	src/capture/group.h \
	src/capture/intake.c src/capture/intake.h \
	src/capture/nflog/dnat.c src/capture/nflog/dnat.h \
	src/capture/nflog/nflog.c \
	src/capture/nfqueue/holds.c src/capture/nfqueue/holds.h \
	src/capture/nfqueue/lease.c src/capture/nfqueue/lease.h \
	src/capture/nfqueue/nfqueue.c \
	src/capture/nfqueue/socket.c src/capture/nfqueue/socket.h
