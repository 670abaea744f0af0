/* With -DWORK=name, a library with one busy function. Without, a program that loads each library
   that it is given, runs that function, unloads the library and deletes it. */
#ifdef WORK
void WORK(void) {
    for (volatile long i = 0; i < 150000000; i++) {}
}
#else
#include <dlfcn.h>
#include <unistd.h>

int main(int count, char **arguments) {
    for (int i = 1; i + 1 < count; i += 2) {
        void *library = dlopen(arguments[i], RTLD_NOW);
        ((void (*)(void))dlsym(library, arguments[i + 1]))();
        usleep(200000);
        dlclose(library);
        unlink(arguments[i]);
    }
    return 0;
}
#endif
