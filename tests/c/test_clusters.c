/* k-means and linkages, on sizes that divide no vector, against plain loops. */
#include "check.h"
#include "cluster/cluster.h"

enum { ROWS = 1301, FEATURES = 7, CENTRES = 37 };

static double values[ROWS][FEATURES], weights[ROWS], stored[ROWS * FEATURES];
static float columns[FEATURES][ROWS];
static int64_t starts[ROWS + 1], places[ROWS * FEATURES];
static fm_context context;

static const fm_matrix forms[] = {
    {(char *)values, FM_FLOAT64, ROWS, FEATURES, .row_stride = sizeof *values, sizeof **values},
    {(char *)columns, FM_FLOAT32, ROWS, FEATURES, .row_stride = sizeof **columns, sizeof *columns},
    {(char *)stored, FM_FLOAT64, ROWS, FEATURES, 0, sizeof *stored, starts, places, .long_indices = true},
};

static void make_data(void) {
    fm_random random = fm_random_stream(0, 0);
    for (int i = 0; i < ROWS; i++) {
        starts[i + 1] = starts[i], weights[i] = i % 3;
        for (int j = 0; j < FEATURES; j++) {
            values[i][j] = columns[j][i] = i % 9 == 8 ? columns[j][i - 5] : (float)fm_larger(0, uniform(&random) + 0.3);
            if (values[i][j] != 0) stored[starts[i + 1]] = values[i][j], places[starts[i + 1]++] = j;
        }
    }
}

static double square_between(const double *a, const double *b) {
    double sum = 0;
    for (int j = 0; j < FEATURES; j++) sum += (a[j] - b[j]) * (a[j] - b[j]);
    return sum;
}

static void check_kmeans(const fm_matrix *X) {
    fm_cloud *cloud;
    int64_t seeds[CENTRES];
    int32_t labels[ROWS];
    double centres[CENTRES][FEATURES], squares[ROWS];
    CHECK(fm_cloud_new(&context, X, weights, CENTRES, true, &cloud) == FM_OK);
    CHECK(fm_seed_centres(&context, cloud, 1, CENTRES, 0, seeds) == FM_OK);
    for (int c = 0; c < CENTRES; c++) memcpy(centres[c], values[seeds[c]], sizeof *centres);
    centres[0][0] = 1e3; /* so that it starts empty */
    fm_lloyd run = {*centres, CENTRES, .max_steps = 300, .labels = labels, .squares = squares};
    CHECK(fm_run_lloyd(&context, cloud, &run) == FM_OK && run.is_settled && centres[0][0] < 2);
    for (int i = 0; i < ROWS; i++) {
        CHECK(fabs(squares[i] - square_between(values[i], centres[labels[i]])) < 1e-12);
        for (int c = 0; c < CENTRES; c++) CHECK(square_between(values[i], centres[c]) > squares[i] - 1e-12);
    }
    fm_cloud_free(cloud);
}

/* Half the squares of Ward's heights add up to the rows' scatter. */
static void check_linkage(const fm_matrix *X, fm_separation separation, fm_linkage linkage) {
    static fm_merge merges[ROWS - 1];
    CHECK(fm_link_rows(&context, X, separation, linkage, merges) == FM_OK && merges[ROWS - 2].size == ROWS);
    double mean[FEATURES] = {0}, left = 0;
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < FEATURES; j++) mean[j] += values[i][j] / ROWS;
    for (int i = 0; i < ROWS; i++) left += square_between(values[i], mean);
    for (int m = 0; m < ROWS - 1; m++) {
        CHECK(merges[m].second < ROWS + m && merges[m].height >= (m ? merges[m - 1].height : 0));
        left -= merges[m].height * merges[m].height / 2;
    }
    CHECK(linkage != FM_WARD_LINKAGE || fabs(left) < 1e-8);
}

static void check_all(void) {
    for (int form = 0; form < 3; form++) check_kmeans(&forms[form]);
    for (int linkage = FM_SINGLE_LINKAGE; linkage <= FM_WARD_LINKAGE; linkage++)
        check_linkage(&forms[linkage % 2], FM_EUCLIDEAN_ROWS, (fm_linkage)linkage);
    check_linkage(forms, FM_MANHATTAN_ROWS, FM_SINGLE_LINKAGE);
}

int main(void) {
    make_data();
    fm_context_open(&context, 2, INFINITY, NULL, NULL);
    at_each_cpu_level(check_all);
    fm_context_close(&context);
}
