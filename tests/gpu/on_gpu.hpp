// The fixture of tests that need a GPU.
#pragma once

#include <gtest/gtest.h>

#include "cuda_module.hpp"

namespace tessera::testing {

class OnGpu : public ::testing::Test {
 protected:
  void SetUp() override {
    // CUDA does not survive a fork, so a death test starts the program anew.
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    const Discovery found = discover_cuda();
    if (found.devices.empty()) GTEST_SKIP() << found.note;
  }
};

}  // namespace tessera::testing
