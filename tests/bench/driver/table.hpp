// Markdown tables of figures, and of targets that they meet or miss.
#pragma once

#include <cstddef>
#include <limits>
#include <string>
#include <vector>

namespace bench {

using Words = std::vector<std::string>;

/// A figure for each column. One that was not measured is `absent`, as is any derived from it.
using Figures = std::vector<double>;
inline constexpr double absent = std::numeric_limits<double>::quiet_NaN();

Figures operator/(Figures a, const Figures& b);
Figures operator-(Figures a, const Figures& b);
/// The lesser in each column. If only one is there, that one.
Figures lesser(Figures a, const Figures& b);

struct Tally {
  int met = 0;
  int missed = 0;
};

/// Prints each row as it is added, unless it has no figure at all.
class Table {
 public:
  Table(std::string title, Words columns, Tally& tally);

  void row(const std::string& label, const Figures& figures);
  void at_most(const std::string& label, const Figures& figures, double limit);
  void at_least(const std::string& label, const Figures& figures, double limit);

 private:
  void target(const std::string& label, const Figures& figures, double limit, bool is_ceiling);
  void print(const std::string& label, const Figures& figures, const Words& cells);

  std::string title_;
  Words columns_;
  Tally& tally_;
  bool started_ = false;
};

}  // namespace bench
