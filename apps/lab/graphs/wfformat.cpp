// WfCommons' WfFormat, versions 1.0 to 1.5.
#include <fmt/format.h>

#include <io/json.hpp>

#include "reading.hpp"

namespace tessera::lab {
namespace {

using io::excerpt;
using io::Json;

/// A member whose key changed between versions.
const Json& renamed(const Json& object, std::string_view key, std::string_view old_key) {
  const Json* old = object.find(key) == nullptr ? object.find(old_key) : nullptr;
  return old != nullptr ? *old : object.at(key);
}

const Json::Array& optional_list(const Json& object, std::string_view key) {
  static const Json::Array empty;
  const Json* list = object.find(key);
  return list != nullptr ? list->elements() : empty;
}

double seconds_of(const Json& task, std::string_view name) {
  return amount(renamed(task, "runtimeInSeconds", "runtime"), "run time of task", name);
}

double bytes_of(const Json& file, std::string_view name) {
  return amount(renamed(file, "sizeInBytes", "size"), "size of file", name);
}

/// Up to version 1.4, a task holds its own time and files.
void add_whole_tasks(const Json::Array& tasks, Workflow& workflow) {
  for (const Json& task : tasks) {
    const std::string& name = task.at("name").text();
    workflow.add_task(name, seconds_of(task, name));
    for (const Json& file : optional_list(task, "files")) {
      const std::string& file_name = file.at("name").text();
      workflow.add_file(file_name, bytes_of(file, file_name), file.at("link").text() == "output");
    }
  }
}

/// The objects of a list, by their `id`.
class Listed {
 public:
  Listed(const Json::Array& list, const char* place) : list_(list), place_(place) {
    for (const Json& item : list) {
      const Json& id = item.at("id");
      if (!ids_.add(id.text())) id.fail(fmt::format("{} has {} twice", place, excerpt(id.text())));
    }
  }

  [[nodiscard]] const Json& at(const Json& id) const {
    const Id index = ids_.find(id.text());
    if (index == TaskGraph::none) id.fail(fmt::format("{} has no {}", place_, excerpt(id.text())));
    return list_[index];
  }

 private:
  const Json::Array& list_;
  const char* place_;
  TaskNames ids_;
};

void add_specified_tasks(const Json& specification, const Json& execution, Workflow& workflow) {
  const Listed runs(execution.at("tasks").elements(), "execution.tasks");
  const Listed files(optional_list(specification, "files"), "specification.files");
  for (const Json& task : specification.at("tasks").elements()) {
    const Json& id = task.at("id");
    workflow.add_task(id.text(), seconds_of(runs.at(id), id.text()));
    for (const bool written : {false, true}) {
      for (const Json& file : optional_list(task, written ? "outputFiles" : "inputFiles")) {
        workflow.add_file(file.text(), bytes_of(files.at(file), file.text()), written);
      }
    }
  }
}

}  // namespace

TaskGraph read_wfformat(const Json& root) {
  const Json& version = root.at("schemaVersion");
  if (!version.text().starts_with("1.")) {
    version.fail(
        fmt::format("this is WfFormat {}; Tessera reads 1.0 to 1.5", excerpt(version.text())));
  }
  const Json& body = root.at("workflow");
  const Json* specification = body.find("specification");
  const Json::Array& tasks =
      renamed(specification != nullptr ? *specification : body, "tasks", "jobs").elements();
  Workflow workflow;
  if (specification != nullptr) {
    add_specified_tasks(*specification, body.at("execution"), workflow);
  } else {
    add_whole_tasks(tasks, workflow);
  }

  TaskNames names;
  for (const Json& task : tasks) {
    const Json& key = task.at(specification != nullptr ? "id" : "name");
    if (!names.add(key.text())) key.fail("two tasks are called " + excerpt(key.text()));
  }
  const auto task_called = [&](const Json& key) {
    const Id id = names.find(key.text());
    if (id == TaskGraph::none) key.fail("there is no task " + excerpt(key.text()));
    return id;
  };
  for (Id id = 0; id < tasks.size(); ++id) {
    for (const Json& key : optional_list(tasks[id], "parents"))
      workflow.add_edge(task_called(key), id);
    for (const Json& key : optional_list(tasks[id], "children"))
      workflow.add_edge(id, task_called(key));
  }
  return workflow.finish();
}

}  // namespace tessera::lab
