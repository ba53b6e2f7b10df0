// One task's work, without a runtime: each instruction set, and the GPU's threads run on the host.
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <life/gpu_thread.hpp>
#include <random>

namespace tessera::apps::life {
namespace {

/// Words with a halo.
class Sheet {
 public:
  Sheet(Index width, Index height, Index halo, Word fill = 0)
      : size_{width, height, 1}, halo_(halo), words_((width + 2) * (height + 2 * halo), fill) {}

  GridView<Word> view() {
    return {&words_[halo_ * (size_.x + 2) + 1], {{}, size_}, size_.x + 2, 0, {1, halo_}};
  }
  friend bool operator==(const Sheet&, const Sheet&) = default;

 private:
  Index3 size_;
  Index halo_;
  std::vector<Word> words_;
};

struct Outcome {
  Sheet after;
  Report report{};

  friend bool operator==(const Outcome&, const Outcome&) = default;
};

struct Case {
  /// Life is put in `sown`, which is in cells.
  Case(const Step& step, Index height, const Rect& sown)
      : step(step),
        before(ceil_divide(step.width, word_bits), height, step.generations),
        blank{{ceil_divide(step.width, word_bits), height, 0, /*stale cells*/ 5}} {
    std::mt19937_64 random(height);
    const GridView<Word> view = before.view();
    const Index top = std::max({-view.halo().y, sown.top, step.habitable.top});
    const Index bottom = std::min({height + view.halo().y, sown.bottom, step.habitable.bottom});
    for (Index y = top; y < bottom; ++y) {
      for (Index x = -1; x <= view.width(); ++x) {
        view(x, y) = random() & bits_between(x, sown.left, sown.right) &
                     bits_between(x, step.habitable.left, step.habitable.right);
      }
    }
  }

  Step step;
  Sheet before;
  Outcome blank;
};

constexpr Rect everywhere{-9999, -9999, 9999, 9999};
constexpr LifeRule day_and_night{0b111001000, 0b111011000};

Outcome on_cpu(Case task) {
  cpu_step(task.step, task.before.view(), task.blank.after.view(), task.blank.report);
  return task.blank;
}

Outcome cell_by_cell(Case task) {
  const Step& step = task.step;
  Sheet now = task.before;
  for (Index margin = step.generations - 1; margin >= 0; --margin) {
    Sheet last = now;
    const GridView<Word> from = last.view();
    const GridView<Word> to = now.view();
    const auto alive = [&](Index x, Index y) { return (from(x >> 6, y) >> (x & 63)) & 1U; };
    const Rect& room = step.habitable;
    for (Index y = std::max(-margin, room.top); y < std::min(to.height() + margin, room.bottom);
         ++y) {
      for (Index x = std::max(-margin, room.left); x < std::min(step.width + margin, room.right);
           ++x) {
        Word count = -alive(x, y);
        for (int i = 0; i < 9; ++i) count += alive(x + i % 3 - 1, y + i / 3 - 1);
        const Word next = ((alive(x, y) != 0 ? step.rule.survival : step.rule.birth) >> count) & 1U;
        to(x >> 6, y) ^= (next ^ alive(x, y)) << (x & 63);
      }
    }
  }
  const GridView<Word> after = task.blank.after.view();
  for (Index y = 0; y < after.height(); ++y) {
    for (Index x = 0; x < after.width(); ++x) {
      const Word own = bits_between(x, 0, step.width);
      after(x, y) = now.view()(x, y) & own;
      if (after(x, y) != (task.before.view()(x, y) & own))
        task.blank.report.note_change(x, y, after);
      if (after(x, y) != 0) task.blank.report.alive = 1;
    }
  }
  return task.blank;
}

/// What gpu_step.cu does for one block, with a loop over the threads between its barriers.
template <class Rule>
void run_block(Case& task, const Rule& rule, Point block) {
  std::vector<gpu::Thread> threads;
  for (int i = 0; i < gpu::warps * gpu::lanes; ++i) {
    threads.emplace_back(task.step, task.before.view(), block, i / gpu::lanes, i % gpu::lanes);
  }
  const bool has_life = std::ranges::any_of(threads, &gpu::Thread::has_life);
  for (int generation = 0; has_life && generation < task.step.generations; ++generation) {
    gpu::Edges edges;
    for (const gpu::Thread& thread : threads) thread.publish(edges);
    for (gpu::Thread& thread : threads) thread.fetch(edges);
    const std::vector<gpu::Thread> old = threads;
    for (std::size_t i = 0; i < old.size(); ++i) {
      // A shuffle from beyond the warp gives a lane its own value.
      const gpu::Thread& left = old[i % gpu::lanes == 0 ? i : i - 1];
      const gpu::Thread& right = old[(i + 1) % gpu::lanes == 0 ? i : i + 1];
      threads[i].advance(rule, [&](int row, Word /*own*/) {
        return gpu::Beside{static_cast<std::uint32_t>(left.row(row) >> 32U),
                           static_cast<std::uint32_t>(right.row(row))};
      });
    }
  }
  Report& all = task.blank.report;
  for (const gpu::Thread& thread : threads) {
    const Report found = thread.store(task.step, task.before.view(), task.blank.after.view());
    for (const auto field : {&Report::from_left, &Report::from_right, &Report::from_top,
                             &Report::from_bottom, &Report::alive}) {
      all.*field = std::max(all.*field, found.*field);
    }
  }
}

Outcome on_gpu_threads(Case task) {
  const Point blocks = gpu::count_blocks(task.step, task.blank.after.view());
  for (Index i = 0; i < blocks.x * blocks.y; ++i) {
    const Point block{i % blocks.x, i / blocks.x};
    if (task.step.rule == LifeRule{}) {
      run_block(task, gpu::Conway{}, block);
    } else {
      run_block(task, gpu::AnyRule<Word>(task.step.rule, 0, ~Word{0}), block);
    }
  }
  return task.blank;
}

TEST(LifeKernel, EveryInstructionSetMatchesCountingCells) {
  std::vector<Case> cases{{{{}, 30, 460, everywhere}, 9, everywhere},
                          {{{}, 3, 70, {0, 0, 70, 400}}, 400, everywhere},
                          {{day_and_night, 7, 130, {0, -2, 140, 23}}, 20, everywhere},
                          {{{}, 12, 192, everywhere}, 90, {80, 40, 100, 50}},
                          {{{}, 30, 1, everywhere}, 1, {}}};
  for (unsigned count = 0; count <= 8; ++count) {
    cases.push_back({{{1U << count & ~1U, 1U << (8 - count)}, 1, 448, everywhere}, 30, everywhere});
  }
  for (const Case& task : cases) {
    const Outcome expected = cell_by_cell(task);
    for (std::int64_t left = hwy::SupportedTargets() & HWY_TARGETS; left != 0; left &= left - 1) {
      hwy::SetSupportedTargetsForTest(left);
      EXPECT_TRUE(on_cpu(task) == expected)
          << "case " << &task - cases.data() << " on " << hwy::TargetName(left & -left);
    }
    hwy::SetSupportedTargetsForTest(0);
  }
}

TEST(LifeKernel, GpuThreadsMatchTheCpu) {
  const std::vector<Case> cases{{{{}, 30, 2000, everywhere}, 330, everywhere},
                                {{{}, 4, 1920, {0, 0, 1920, 377}}, 377, everywhere},
                                {{day_and_night, 7, 130, {0, -2, 140, 23}}, 20, everywhere},
                                {{{}, 12, 2048, everywhere}, 400, {1800, 350, 1830, 370}}};
  for (const Case& task : cases) {
    EXPECT_TRUE(on_gpu_threads(task) == on_cpu(task)) << "case " << &task - cases.data();
  }
}

}  // namespace
}  // namespace tessera::apps::life
