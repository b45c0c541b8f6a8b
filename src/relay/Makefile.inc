libshell_a_SOURCES += \
	src/relay/feed_text.c src/relay/feed_text.h \
	src/relay/outbox.c src/relay/outbox.h \
	src/relay/sentence.c src/relay/sentence.h

scanward_relay_SOURCES += \
	src/relay/command.c src/relay/command.h \
	src/relay/deliver.c src/relay/deliver.h \
	src/relay/list.c src/relay/list.h \
	src/relay/member.c src/relay/member.h \
	src/relay/notify.c src/relay/notify.h \
	src/relay/refresh.c src/relay/refresh.h \
	src/relay/run.c src/relay/run.h \
	src/relay/shared.c src/relay/shared.h \
	src/relay/transfer.h

if HAVE_CURL
scanward_relay_SOURCES += src/relay/transfer.c
else
scanward_relay_SOURCES += src/relay/transfer_absent.c
endif

if HAVE_NATS
scanward_relay_SOURCES += \
	src/relay/member_answer.c \
	src/relay/member_offer.c \
	src/relay/member_snapshot.c \
	src/relay/member_state.h
endif
