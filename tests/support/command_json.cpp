// Apart from command.cpp, because it is slow to compile and only tests of the command need it.
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "support/command.hpp"

namespace tessera::testing {
namespace {

nlohmann::json value_at(const Outcome& outcome, std::string_view pointer) {
  try {
    return nlohmann::json::parse(outcome.out)
        .at(nlohmann::json::json_pointer(std::string(pointer)));
  } catch (const nlohmann::json::exception& error) {
    throw std::runtime_error(error.what() + ("\nstatus " + std::to_string(outcome.status)) +
                             "\nout: " + outcome.out + "\nerr: " + outcome.err);
  }
}

}  // namespace

double Outcome::number(std::string_view pointer) const {
  return value_at(*this, pointer).get<double>();
}

std::string Outcome::text(std::string_view pointer) const {
  const nlohmann::json value = value_at(*this, pointer);
  return value.is_string() ? value.get<std::string>() : value.dump();
}

}  // namespace tessera::testing
