FROM eclipse-temurin:21-jdk

# What the exercises' build.gradle files name. Gradle itself would want a network in every run.
ARG MAVEN=https://repo.maven.apache.org/maven2
ADD $MAVEN/org/junit/platform/junit-platform-console-standalone/1.10.0/junit-platform-console-standalone-1.10.0.jar \
    $MAVEN/org/assertj/assertj-core/3.25.1/assertj-core-3.25.1.jar \
    $MAVEN/net/bytebuddy/byte-buddy/1.14.11/byte-buddy-1.14.11.jar \
    $MAVEN/io/reactivex/rxjava2/rxjava/2.2.12/rxjava-2.2.12.jar \
    $MAVEN/org/reactivestreams/reactive-streams/1.0.3/reactive-streams-1.0.3.jar \
    $MAVEN/org/json/json/20190722/json-20190722.jar \
    /opt/jars/
RUN chmod -R a+rX /opt/jars
