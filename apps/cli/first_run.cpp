// The lists of a command that only has Life. A first ./run.sh builds that, to show a result sooner.
#include <lab/command.hpp>
#include <life/life.hpp>
#include <suite.hpp>

namespace tessera {

std::vector<kit::App> apps::suite() { return {life::app()}; }
std::vector<lab::Command> lab::commands() { return {}; }

}  // namespace tessera
