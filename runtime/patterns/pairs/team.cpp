#include "team.hpp"

#include <string_view>
#include <tessera/cuda.hpp>

namespace tessera::detail {

Team::Team(Runtime& rt, PairJob& job, std::span<const double> settings)
    : rt_(rt), has_other_ranks_(NearbyLoop(rt).skips()) {
  struct Workers {
    Index cores;
    Index gpus;
  };
  std::vector<std::vector<Workers>> all{{{rt.machine().count(cpu), rt.machine().count(cuda)}}};
  if (has_other_ranks_) {
    self_ = rt.rank();
    require_same(rt, "the method of the pair helper", std::as_bytes(settings));
    compare_bodies(job);
    all = all_gather(rt, all.front());
  }
  for (int rank = 0; rank < std::ssize(all); ++rank) {
    const Workers workers = all[rank].front();
    cores_ += workers.cores;
    if (workers.cores > 0) members_.push_back(rank);
    if (workers.gpus > 0 && !first_with_gpu_) first_with_gpu_ = rank;
  }
  if (members_.empty()) members_.push_back(0);
}

void Team::compare_bodies(PairJob& job) {
  if (job.clear_padding != nullptr) {
    if (!job.has_update) {
      bodies_.assign(job.input.begin(), job.input.end());
      job.input = bodies_;
    }
    job.clear_padding(job.has_update ? job.output.data() : bodies_.data(),
                      static_cast<std::size_t>(job.count()));
  }
  require_same(rt_,
               job.clear_padding != nullptr
                   ? "the bodies that they give the pair helper"
                   : "the bodies that they give the pair helper, or in their padding",
               job.input);
}

void Team::submit_and_wait(const std::function<void()>& submit) const {
  try {
    try {
      submit();
    } catch (...) {
      rt_.wait();  // An error of a task came first, so it may take this one's place.
      throw;
    }
    rt_.wait();
  } catch (const LostBody& lost) {
    share_lost_body(&lost);
    throw;
  } catch (...) {
    share_lost_body(nullptr);
    throw;
  }
}

/// Every rank has just had the same error, but only one has it as its own type.
void Team::share_lost_body(const LostBody* own) const {
  if (!has_other_ranks_) return;
  const std::string_view text = own != nullptr ? own->what() : "";
  const auto messages = all_gather(rt_, std::vector(text.begin(), text.end()));
  const auto bodies = all_gather(rt_, std::vector{own != nullptr ? own->body : -1});
  for (std::size_t rank = 0; rank < bodies.size(); ++rank) {
    if (const Index body = bodies[rank].front(); body >= 0)
      throw LostBody(std::string(messages[rank].begin(), messages[rank].end()), body);
  }
}

}  // namespace tessera::detail
