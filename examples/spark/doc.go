// Package spark holds pipe.py, a recipe that runs "ebfg solve --batch" or
// "ebfg tag --batch" on a Spark cluster.
//
// Its test runs only where EBFG_SPARK_SUBMIT names a spark-submit program, such as that
// of conda-forge's pyspark. It starts two executors on the loopback address.
package spark
