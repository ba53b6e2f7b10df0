/* Linking a task to predecessors that are finishing at that moment: rules L1 to L3 of
 * runtime/core/ledger.cpp. The task has to become ready exactly once, and only after all of them.
 * Predecessors 0 and 1 are running. Predecessor 2, if it is one, is in the open batch. */

#define SURPLUS 100

bool locked[3], closed[3], edge[3], has_inner, batch_closed;
short unmet;
byte times_ready;

inline lock(p) { atomic { !locked[p] -> locked[p] = true } }

inline count_down(amount) {
  atomic {
    unmet = unmet - amount;
    if
    :: unmet == 0 -> assert(closed[0] && closed[1] && (closed[2] || !has_inner)); times_ready++
    :: else
    fi
  }
}

inline follow(p) {
  if
  :: closed[p]
  :: else ->
#ifndef WITHOUT_L1
    lock(p);
#endif
    if
    :: closed[p]
    :: else -> edge[p] = true; outer++
    fi;
    locked[p] = false
  fi
}

active [3] proctype predecessor() {
  _pid < 2 || batch_closed;
  lock(_pid);
  closed[_pid] = true;
  locked[_pid] = false;
  if
  :: edge[_pid] -> count_down(1)
  :: else
  fi
}

active proctype linker() {
  byte outer;
  if
  :: has_inner = true
  :: skip
  fi;
#ifndef WITHOUT_L2
  unmet = SURPLUS;
#endif
  follow(0);
  follow(1);
  edge[2] = has_inner; /* L3 */
  if
  :: outer == 0 && has_inner -> unmet = 1
  :: outer == 0 && !has_inner -> unmet = 1; count_down(1)
  :: else -> count_down((SURPLUS - outer - has_inner))
  fi;
  batch_closed = true;
  timeout -> assert(times_ready == 1)
}
