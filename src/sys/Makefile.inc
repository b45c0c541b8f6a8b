libshell_a_SOURCES += \
	src/sys/clock.h \
	src/sys/file.c src/sys/file.h \
	src/sys/heap.h \
	src/sys/job.c src/sys/job.h \
	src/sys/netlink.c src/sys/netlink.h \
	src/sys/privilege.c src/sys/privilege.h \
	src/sys/random.h \
	src/sys/service.h
