/* A tank with tau * level' = gain * inflow + leak - level, stepped exactly, for FMI 2 and 3. It fails above level 50. */
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

enum { INFLOW, LEAK, LEVEL, GAIN, TAU, CLOCK, COUNT };
typedef struct { double v[COUNT]; } Tank;
#ifdef ONLY_ONCE
static Tank only;
#endif

static void *make(void) {
#ifdef ONLY_ONCE
    Tank *tank = &only;
#else
    Tank *tank = malloc(sizeof *tank);
#endif
    *tank = (Tank){{0, 0, 1, 2, 5, 0}};
    return tank;
}
static void release(Tank *tank) {
#ifndef ONLY_ONCE
    free(tank);
#endif
}
static int get(Tank *t, const unsigned *r, size_t n, double *x) { while (n--) x[n] = t->v[r[n]]; return 0; }
static int set(Tank *t, const unsigned *r, size_t n, const double *x) { while (n--) t->v[r[n]] = x[n]; return 0; }
static int step(Tank *t, double now, double h) {
    double *v = t->v, goal = v[GAIN] * v[INFLOW] + v[LEAK];
    if (fabs(now - v[CLOCK]) > 1e-9) return 3;
    v[LEVEL] = goal + (v[LEVEL] - goal) * exp(-h / v[TAU]);
    v[CLOCK] += h;
    return v[LEVEL] > 50 ? 3 : 0;
}

void *fmi2Instantiate(void) { return make(); }
void fmi2FreeInstance(Tank *t) { release(t); }
int fmi2ExitInitializationMode(Tank *t) { return t->v[TAU] > 0 ? 0 : 3; }
int fmi2GetReal(Tank *t, const unsigned *r, size_t n, double *x) { return get(t, r, n, x); }
int fmi2SetReal(Tank *t, const unsigned *r, size_t n, const double *x) { return set(t, r, n, x); }
int fmi2GetBoolean(Tank *t, const unsigned *r, size_t n, int *x) { *x = t->v[LEVEL] > 3; return 0; }
int fmi2DoStep(Tank *t, double now, double h) { return step(t, now, h); }

void *fmi3InstantiateCoSimulation(void) { return make(); }
void fmi3FreeInstance(Tank *t) { release(t); }
int fmi3ExitInitializationMode(Tank *t) { return t->v[TAU] > 0 ? 0 : 3; }
int fmi3GetFloat64(Tank *t, const unsigned *r, size_t n, double *x) { return get(t, r, n, x); }
int fmi3SetFloat64(Tank *t, const unsigned *r, size_t n, const double *x) { return set(t, r, n, x); }
int fmi3GetBoolean(Tank *t, const unsigned *r, size_t n, bool *x) { *x = t->v[LEVEL] > 3; return 0; }
int fmi3DoStep(Tank *t, double now, double h) { return step(t, now, h); }
