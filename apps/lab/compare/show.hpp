// The results as tables, as JSON and as plots.
#pragma once

#include "results.hpp"

namespace tessera::lab::compare {

// tables.cpp
/// For people. Only the first `most_cases` are shown, beside the standings over all of them.
std::string as_text(const Study& study, const Results& results, std::size_t most_cases);
/// A line for each cell.
std::string summary_csv(const Study& study, const Results& results);
/// A line for each run.
std::string runs_csv(const Study& study, const Results& results);
Json as_json(const Results& results);
/// "best", "tie", "+12.5%".
std::string standing_in_case(const Row& row);
/// To a tenth of a percent, with its sign.
std::string signed_percent(double fraction);

// plots.cpp
/// Writes the plots, and returns their names in the folder. The summary is first.
Words write_plots(const Study& study, const Results& results);

}  // namespace tessera::lab::compare
