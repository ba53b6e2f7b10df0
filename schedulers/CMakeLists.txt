# Policies see the public headers alone, as a user's would.
tessera_add_part(tessera_schedulers
  cpop.cpp darts.cpp dmda.cpp dmdas.cpp eager.cpp energy.cpp heft.cpp heteroprio.cpp peft.cpp prio.cpp
  random.cpp search.cpp static.cpp ws.cpp
  planning/annealer.cpp planning/frugal.cpp planning/graph.cpp planning/list_policy.cpp
  planning/power.cpp planning/schedule.cpp planning/window.cpp)
target_include_directories(tessera_schedulers PUBLIC .)
# A policy that is added here may use any name.
set_target_properties(tessera_schedulers PROPERTIES UNITY_BUILD "${CMAKE_UNITY_BUILD}")
