// One run of the benchmark: which contenders take part, and running them in turn.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "bench/driver/table.hpp"
#include "bench/harness/numbers.hpp"

namespace bench {

/// Each has a program, `bench-NAME`, beside the driver.
inline const Words all_contenders = {"tessera", "starpu", "gomp", "libomp", "taskflow", "tbb"};

struct Settings {
  int cpus = usable_cpus();
  Words contenders = all_contenders;
  std::size_t tasks = 100'000;
  std::size_t rounds = 0;  ///< 0 leaves it to each measure.
  unsigned timeout_seconds = 60;
};

/// A row of a table: a contender, used in one way.
struct Entry {
  std::string label;
  std::string contender;
  Words arguments{};
  bool traced = false;
};

/// What the program of one entry printed, by name, in each column, round and tuning.
class Samples {
 public:
  explicit Samples(std::size_t columns) : columns_(columns) {}

  void add(std::size_t column, std::size_t tuning, const std::string& name, double value);
  /// A cell that has failed once has no figure, and is not run again.
  void fail(std::size_t column) { columns_[column].failed = true; }
  [[nodiscard]] bool failed(std::size_t column) const { return columns_[column].failed; }
  /// In each column, the median over the rounds of the tuning that did best.
  [[nodiscard]] Figures operator[](const std::string& name) const;

 private:
  struct Column {
    std::map<std::string, std::map<std::size_t, std::vector<double>>> values;
    bool failed = false;
  };
  std::vector<Column> columns_;
};

class Session {
 public:
  /// Finds the contenders' programs, and prints what they say of themselves.
  explicit Session(Settings settings);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  /// Runs every entry with every column's arguments. The entries take turns, so that a slow spell
  /// of the machine falls on all of them.
  std::vector<Samples> collect(const std::vector<Entry>& entries, const std::vector<Words>& columns,
                               std::size_t rounds);
  /// Runs a program, and keeps what it prints. Says so, and counts it, if it fails.
  bool run(const Words& command, std::string& output);
  Table table(const std::string& title, const Words& columns) { return {title, columns, tally_}; }

  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] std::size_t rounds_or(std::size_t usual) const;
  [[nodiscard]] bool has(const std::string& contender) const;
  [[nodiscard]] const Tally& tally() const { return tally_; }
  [[nodiscard]] int failures() const { return failures_; }

 private:
  void sample(const Entry& entry, const Words& arguments, Samples& samples, std::size_t column);

  Settings settings_;
  std::filesystem::path scratch_;
  Words present_;
  Tally tally_;
  int failures_ = 0;
};

}  // namespace bench
