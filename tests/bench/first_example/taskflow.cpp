// The same first program with Taskflow. Only the time to compile it is measured.
#include <iostream>
#include <numeric>
#include <taskflow/taskflow.hpp>

int main() {
  std::vector<double> x(1000);
  double sum = 0;
  tf::Executor executor;
  tf::Taskflow taskflow;
  tf::Task fill = taskflow.emplace([&] { std::iota(x.begin(), x.end(), 1.0); });
  const tf::Task add = taskflow.emplace([&] { sum = std::reduce(x.begin(), x.end()); });
  fill.precede(add);
  executor.run(taskflow).wait();
  std::cout << sum << '\n';
}
