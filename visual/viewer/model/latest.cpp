#include "model/latest.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <chrono>

namespace tessera::viewer {

void* AnyLatest::get(const std::string& question, const std::function<Result()>& work) {
  if (pending_.valid() && pending_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    result_ = pending_.get();
    answered_ = asked_;
  }
  if (answers(question)) return result_.get();
  ++results_awaited;
  if (!pending_.valid()) {
    asked_ = question;
    pending_ = std::async(std::launch::async, [work] {
      // On Linux this is for one thread. It lets frames go first where cores are few.
      setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, gettid()) + 10);
      return work();
    });
  }
  return result_.get();
}

}  // namespace tessera::viewer
