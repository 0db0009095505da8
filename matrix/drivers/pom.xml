<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>lancekeeper</groupId>
  <artifactId>matrix-client</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.lance</groupId>
      <artifactId>lance-core</artifactId>
      <version>7.0.0</version>
    </dependency>
  </dependencies>
</project>
