add_executable(store_client store_client.c)
target_link_libraries(store_client PRIVATE core)
