/* Handing the tasks of an exclusive policy to hungry workers: runtime/core/dispatcher.cpp. Each
 * task is for one worker only, and each has to run although workers sleep without a time-out and
 * the program may borrow a sleeper's place. */

#define WORKERS 2
#define TASKS 3

mtype = { awake, drowsy, asleep, lent };
mtype bed[WORKERS] = awake;
bool hungry[WORKERS], mail[WORKERS], locked;
byte queued[WORKERS], held, unfinished;

inline lock() { atomic { !locked -> locked = true } }

inline wake(w) {
  atomic {
    if
    :: bed[w] == drowsy || bed[w] == asleep -> bed[w] = awake
    :: else
    fi
  }
}

inline feed(w) {
  if
  :: hungry[w] && !mail[w] && queued[w] > 0 ->
    atomic { queued[w]--; held-- };
    hungry[w] = false;
    mail[w] = true;
    fed[w] = true
  :: else
  fi
}

/* With the lock, which it releases. */
inline feed_hungry() {
  feed(0);
  feed(1);
  locked = false;
  if :: fed[0] -> fed[0] = false; wake(0) :: else fi;
  if :: fed[1] -> fed[1] = false; wake(1) :: else fi
}

inline go_hungry(w) {
  hungry[w] = true;
  if
  :: held > 0 -> lock(); feed_hungry()
  :: else
  fi
}

inline pop(w) {
  if
  :: !mail[w] && !hungry[w] -> go_hungry(w)
  :: else
  fi;
  if
  :: mail[w] -> mail[w] = false; got = true
  :: else -> got = false
  fi
}

inline run_task(w) {
  hungry[w] = false;
  unfinished--
}

active [WORKERS] proctype worker() {
  bool got, fed[WORKERS];
  do
  :: pop(_pid);
    if
    :: !got ->
      bed[_pid] = drowsy;
#ifndef WITHOUT_S1
      pop(_pid);
#endif
      if
      :: got -> bed[_pid] = awake
      :: else ->
        atomic { if :: bed[_pid] == drowsy -> bed[_pid] = asleep :: else fi };
end:    bed[_pid] == awake
      fi
    :: else
    fi;
    if :: got -> run_task(_pid) :: else fi
  od
}

active proctype program() {
  bool got, fed[WORKERS];
  byte submitted;
  do
  :: submitted < TASKS ->
    atomic { submitted++; unfinished++ };
    lock();
    atomic { held++; if :: queued[0]++ :: queued[1]++ fi };
    feed_hungry()
  :: atomic { bed[1] == asleep -> bed[1] = lent };
    do
    :: pop(1); if :: got -> run_task(1) :: else fi
    :: break
    od;
#ifndef WITHOUT_LEAVING_HUNGRY
    go_hungry(1);
#endif
    bed[1] = asleep;
    if :: unfinished > 0 -> wake(1) :: else fi
  :: break
  od;
  timeout -> assert(unfinished == 0)
}
