/* Sleeping and waking: rules S1 to S5 of runtime/core/idle.hpp, as cpu_worker.cpp follows them,
 * with a program that may borrow a place or go solo. In the hard case every task blocks until all
 * have started, so one wake-up that is missed is a deadlock. A section under a lock is one step, and
 * a timer fires only when nothing else can happen, so that it never hides a missed wake-up. */

#ifndef WORKERS
#define WORKERS 2 /* 3 is too many for a full search, but not for one with -DBITSTATE. */
#endif
#define TASKS WORKERS
#define NOBODY 255

mtype = { awake, drowsy, asleep, lent, held };
mtype bed[WORKERS] = awake;
byte searching = WORKERS, sleeping, watcher = NOBODY, runner = NOBODY;
bool more_work, bell, submit_lock, claimed, overtaken, tasks_block;
byte backlog, queued, in_flight, started, finished;

#define in_bed(w) (bed[w] == drowsy || bed[w] == asleep)

inline rouse(w) {
  atomic {
    if
    :: in_bed(w) -> sleeping--; searching++; bed[w] = awake;
      if :: watcher == w -> watcher = NOBODY :: else fi
    :: bed[w] == held -> searching++; bed[w] = awake
    :: else
    fi
  }
}

inline wake_one() {
  atomic {
    if
    :: in_bed(0) -> rouse(0)
    :: in_bed(1) -> rouse(1)
#if WORKERS > 2
    :: in_bed(2) -> rouse(2)
#endif
    :: else
    fi
  }
}

inline announce() {
#ifndef WITHOUT_S3
  if
  :: sleeping > 0 -> more_work = true;
    if :: searching == 0 -> wake_one() :: else fi
  :: else
  fi
#else
  skip
#endif
}

/* Sets `found` if the log has tasks that nobody attends to. */
inline arm_bell() {
  if
  :: runner == NOBODY ->
    bell = true;
#ifndef WITHOUT_S4
    atomic { !submit_lock -> found = backlog > 0 }
#endif
  :: else
  fi
}

inline keep_watch() {
  if
  :: searching == 0 && sleeping > 0 ->
    if :: more_work -> found = true :: else -> arm_bell() fi;
#ifndef WITHOUT_S5
    if :: !found && watcher == NOBODY && runner != NOBODY -> found = true :: else fi;
#endif
    if :: found -> found = false; wake_one() :: else fi
  :: else
  fi
}

inline engage() {
  if
  :: is_searching -> is_searching = false; napped = false; searching--; keep_watch()
  :: else
  fi
}

inline execute() {
  started++;
  !tasks_block || started == TASKS;
  finished++
}

inline pop() { atomic { if :: queued > 0 -> queued--; got = true :: else fi } }

inline run_node() { got = false; engage(); execute(); in_flight-- }

/* Sets `count` to the tasks that it makes ready. */
inline admit() {
  atomic {
    if :: claimed && !overtaken -> overtaken = true; in_flight++ :: else fi;
    count = backlog; in_flight = in_flight + backlog; backlog = 0; runner = NOBODY
  }
}

inline run_claimed(w) {
  do
  :: execute();
    atomic {
      if
      :: overtaken -> overtaken = false; claimed = false; in_flight--; break
      :: !overtaken && backlog > 0 -> backlog--
      :: !overtaken -> claimed = false; runner = NOBODY; break
      fi
    }
  od;
  keep_watch()
}

inline end_solo(w) { atomic { if :: runner == w && !claimed -> runner = NOBODY :: else fi } }

/* One turn of a worker's loop. Sets `gave_up` if a search has found nothing. */
inline turn(w) {
  pop();
  if
  :: got -> run_node()
  :: else ->
    if
    :: atomic { runner == NOBODY && in_flight == 0 && backlog > 0 -> runner = w; backlog--; claimed = true };
      if :: is_searching -> engage() :: else -> keep_watch() fi;
      run_claimed(w)
    :: !is_searching -> is_searching = true; searching++
    :: is_searching && (backlog > 0 || runner != NOBODY) ->
      admit();
      if
      :: count > 0 -> engage();
        if :: count > 1 -> queued = queued + count - 1; announce() :: else fi;
        count = 0; run_node()
      :: else
      fi
    :: is_searching && !(napped && runner != NOBODY) -> gave_up = true
    fi
  fi
}

active [WORKERS] proctype worker() {
  bool is_searching = true, got, found, gave_up, napped;
  byte count;
  do
  :: !gave_up -> turn(_pid)
  :: gave_up ->
    atomic { gave_up = false; napped = false; bed[_pid] = drowsy; sleeping++; searching--; more_work = false };
#ifndef WITHOUT_S1
    pop();
#endif
    if :: !got && searching == 0 && sleeping > 0 -> arm_bell() :: else fi;
    if
    :: got -> rouse(_pid); more_work = true; run_node()
    :: found -> found = false; rouse(_pid)
    :: else ->
      if
      :: runner != NOBODY ->
        atomic { if :: watcher == NOBODY && in_bed(_pid) -> watcher = _pid :: else fi }
      :: else
      fi;
      atomic { if :: bed[_pid] == drowsy -> bed[_pid] = asleep :: else fi };
end:  if
      :: bed[_pid] == awake
      :: atomic { timeout && (watcher == _pid || bed[_pid] == held) -> napped = true; rouse(_pid) }
      fi;
      end_solo(_pid)
    fi
  od
}

inline borrow() {
  atomic {
    bed[1] == asleep || bed[1] == held ->
    if :: bed[1] == asleep -> sleeping-- :: else fi;
    if :: watcher == 1 -> watcher = NOBODY :: else fi;
    bed[1] = lent; searching++; is_searching = true
  }
}

inline give_back(state) {
  if :: is_searching -> is_searching = false; searching-- :: else fi;
  atomic { bed[1] = state; if :: state == asleep -> sleeping++ :: else fi };
  if :: state == asleep && finished < TASKS -> rouse(1) :: else fi;
  keep_watch()
}

active proctype program() {
  bool is_searching, got, found, gave_up, napped, ring, ended_a_run;
  byte count, submitted;
  if :: tasks_block = true :: skip fi;
  if
  :: borrow(); runner = 1; give_back(held) /* Solo. */
  :: skip
  fi;
  do
  :: submitted < TASKS ->
    submit_lock = true;
    /* With no fence between them, the look at the bell may come before the store to the log. */
    ring = bell;
    atomic { backlog++; submitted++ };
    submit_lock = false;
    if :: ring && bell -> bell = false; wake_one() :: else fi;
    ring = false
  :: backlog > 0 -> atomic { ended_a_run = runner != NOBODY; admit() };
    if :: count > 0 -> queued = queued + count; count = 0; announce() :: else fi;
    if :: ended_a_run -> ended_a_run = false; keep_watch() :: else fi
  :: submitted == TASKS -> break
  od;
  if
  :: borrow();
    end_solo(1);
    do
    :: !gave_up -> turn(1)
    :: break
    od;
    give_back(asleep)
  :: skip
  fi;
  finished == TASKS
}
