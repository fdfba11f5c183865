// libpq, which is opened when it is first needed, so that all else runs without it.
#pragma once

#include <libpq-events.h>
#include <stdbool.h>

// clang-format off
#define LIBPQ_FUNCTIONS(X) \
    X(conninfoParse) X(conninfoFree) X(connectdbParams) X(finish) X(status) X(errorMessage) \
    X(setNoticeProcessor) X(setnonblocking) X(socket) X(sendQuery) X(flush) \
    X(consumeInput) X(isBusy) X(getResult) X(transactionStatus) X(resultStatus) \
    X(resultErrorField) X(clear) X(ntuples) X(nfields) X(fname) X(ftype) X(getisnull) \
    X(getvalue) X(cmdTuples) X(sendPrepare) X(sendQueryPrepared) X(registerEventProc) \
    X(instanceData) X(setInstanceData)
// clang-format on

extern struct libpq {
#define DECLARE_LIBPQ_FUNCTION(name) __typeof__(PQ##name) *call_##name;
    LIBPQ_FUNCTIONS(DECLARE_LIBPQ_FUNCTION)
} libpq;

#define PQ(name, ...) libpq.call_##name(__VA_ARGS__)

/** Any thread may call it. False if the library is not installed. */
bool libpq_load(void);
