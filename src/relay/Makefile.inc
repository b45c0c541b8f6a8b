libshell_a_SOURCES += \
	src/relay/command.c src/relay/command.h \
	src/relay/feed_text.c src/relay/feed_text.h \
	src/relay/http.c src/relay/http.h \
	src/relay/notify.c src/relay/notify.h \
	src/relay/outbox.c src/relay/outbox.h \
	src/relay/refresh.c src/relay/refresh.h \
	src/relay/shared.c src/relay/shared.h

scanward_relay_SOURCES += \
	src/relay/member.c src/relay/member.h \
	src/relay/run.c src/relay/run.h

if HAVE_NATS
scanward_relay_SOURCES += \
	src/relay/member_answer.c \
	src/relay/member_offer.c \
	src/relay/member_state.h
endif
