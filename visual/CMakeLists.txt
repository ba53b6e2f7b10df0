foreach(folder IN ITEMS analysis export image plot report viewer)
  add_subdirectory(${folder})
endforeach()
add_subdirectory(live) # It asks whether the viewer's window is being built.
